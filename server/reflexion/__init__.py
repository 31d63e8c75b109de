"""Reflexion stops LLM agents from making the same mistake twice."""
