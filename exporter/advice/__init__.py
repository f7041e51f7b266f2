"""Finds the least change that gives pods the room that they lack, and confirms it in a trial."""
