"""The code index, and the search_code tool."""
