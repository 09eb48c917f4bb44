"""What the console reads and sends, off the screen's thread."""
