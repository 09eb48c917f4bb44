"""The methods by which jobs, incidents and the audit log change."""
