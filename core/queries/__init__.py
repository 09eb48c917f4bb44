"""What interfaces read. Each query returns plain values."""
