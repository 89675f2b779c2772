"""The routes, a module for each subject, with the shapes of their requests and replies."""
