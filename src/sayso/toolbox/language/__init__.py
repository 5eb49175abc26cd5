"""Language servers, which tell a model of the errors that its edit has made."""
