"""Prompt texts and worked examples. Copy this folder and pass it as --prompts to change them."""
