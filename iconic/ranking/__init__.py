"""Whether a photo has a clear subject, and where: the first half of Berg and Berg's method."""
