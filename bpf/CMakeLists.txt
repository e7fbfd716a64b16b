# Filled in with the transport.
