"""The embedded model: llama.cpp in this process."""

DOWNLOAD_SIZE = "2.5 to 3.4 GB"
