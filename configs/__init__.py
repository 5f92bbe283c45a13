"""Recipes that ship with Antrum."""
