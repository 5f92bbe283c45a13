"""Searches and studies: what they ask for and what they found. The workers run them."""
