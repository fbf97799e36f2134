"""`verify`: whether another toolkit's files give our IDs, without that toolkit."""
