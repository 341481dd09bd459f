"""Files of manifests and of kubectl's output, read into changes. No I/O: files come as bytes."""
