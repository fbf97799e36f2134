"""What a vocabulary does to text. Measuring returns data; drawing it is a separate job."""
