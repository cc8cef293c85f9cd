"""One comment on a pull request, kept up to date on GitHub, Gitea, Forgejo and GitLab."""
