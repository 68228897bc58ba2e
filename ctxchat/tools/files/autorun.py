"""Tells by its name whether another program runs what a file says, without anybody asking it to."""

import re

_PLACE = re.compile(
    r"""
    /(?: \.git | \.hg | \.githooks | \.husky | \.direnv | \.devcontainer | \.ssh
       | \.github/workflows | \.claude/hooks | library/launchagents
       | \.config/(?:autostart|direnv|fish|git|mise|nvim|systemd)
    )(?:/|$)
    | /(?: \.envrc(?:\..*)? | \.?mise(?:\.local)?\.toml | \.gitconfig | \.hgrc | \.gitlab-ci\.yml
       | \.pre-commit-config\.ya?ml | \.?lefthook(?:-local)?\.(?:ya?ml|toml|json)
       # git's hooks, wherever core.hooksPath or a link keeps them
       | pre-(?:commit|merge-commit|push|rebase|receive) | post-(?:checkout|commit|merge|receive|rewrite|update)
       | (?:prepare-)?commit-msg
       | \.(?:bashrc|bash_(?:aliases|login|logout|profile)|profile|zshrc|zshenv|zprofile|zlogin|xprofile|xinitrc)
       | \.(?:vimrc|exrc|nvimrc|nvim\.lua|emacs|dir-locals\.el|gdbinit|rprofile)
       | \.vscode/(?:tasks|settings|launch|mcp)\.json | \.devcontainer\.json
       | \.mcp\.json | \.cursor/(?:mcp|hooks)\.json | \.claude/settings(?:\.local)?\.json | \.codex/config\.toml
       | \.cargo/config(?:\.toml)? | \.npmrc | \.yarnrc(?:\.yml)? | \.pnpmfile\.cjs
       | (?:site|user)customize\.py | site-packages/[^/]*\.pth | bin/activate(?:\.[a-z]+)?
    )$
    """,
    re.VERBOSE,
)


def runs_code(path: str) -> bool:
    # Windows ignores dots and spaces at the end of a name.
    return bool(_PLACE.search("/" + "/".join(part.rstrip(". ") for part in path.lower().split("/"))))
