"""Replies as a grammar, built once and written in each engine's notation.

The grammar is a regular language, with no recursion. llguidance splits text into the longest
tokens it can and never backs up, so a grammar of many tokens refuses replies that llama.cpp
admits. A regular one is a single token, and means the same to every engine.
"""
