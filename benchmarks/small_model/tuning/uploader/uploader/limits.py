"""What an upload may be."""

MAX_UPLOAD_MB = 10
MAX_FILES_PER_REQUEST = 10
THUMBNAIL_PIXELS = 256
ALLOWED_EXTENSIONS = {"png", "jpg", "pdf", "txt"}


def fits(size_bytes):
    return size_bytes <= MAX_UPLOAD_MB * 1024 * 1024


def is_allowed(extension):
    return extension.lower() in ALLOWED_EXTENSIONS
