"""Figures and the HTML page. They draw plain tables and compute nothing."""
