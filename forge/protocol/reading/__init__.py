"""Reading calls out of text, in each of the ways in which models write them."""
