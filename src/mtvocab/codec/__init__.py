"""Text to IDs and back, in bulk. Every path here gives the IDs of the plain call."""
