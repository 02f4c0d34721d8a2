"""Whether photos show what their tag means, by an image-text model."""
