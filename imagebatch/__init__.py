"""What picking and cropping both use: decoding, storage, the Spark engine and reports."""
