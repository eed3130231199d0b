"""The golden tunnel: batches that are meant to move, held against good ones at the same progress."""
