"""OpenTelemetry traces, for both processes."""
