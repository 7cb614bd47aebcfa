"""Bringing stored data up to date as it loads. No other code knows of earlier formats.

Each step works on plain JSON or SQL, so that it keeps its meaning when the code changes. A setting
that an earlier format lacked is given here the value that matches how that release behaved.
"""
