"""Other people's file formats, one module each, and the conversions between them and ours."""
