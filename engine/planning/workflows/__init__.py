"""Conversations that turn a persona into a plan. They do no I/O."""
