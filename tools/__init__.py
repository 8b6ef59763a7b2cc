"""The name, description and JSON schema of each tool."""
