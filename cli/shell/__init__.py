"""What `shell-init` prints. Each script keeps the protocol of `core/adoption/marks.py`."""
