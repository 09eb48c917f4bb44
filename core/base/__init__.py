"""Small tools that know nothing of Headway."""
