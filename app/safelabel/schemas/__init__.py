"""The requests and answers of the HTTP API, which the service and its clients share."""
