"""Coding agents, watched through their own session logs."""
