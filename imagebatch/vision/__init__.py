"""Pixels: decoding, resampling, boxes, summed-area tables and the cue network."""
