# tools/build_site.py renders this at the top of a copy of the repository, with README.md as index.md.
project:
  type: website
  render: ["*.md"]

website:
  title: matchlift
  search: true
  page-navigation: true
  sidebar:
    style: docked
    contents:
      - { text: Overview, href: index.md }
      - { text: Tutorial, href: docs/tutorial.md }
      - docs/intervals.md
      - section: Recipes
        contents:
          - docs/own-table.md
          - docs/logs.md
          - docs/retries.md
          - docs/graders.md
          - docs/battles.md
          - docs/reviewing.md
          - docs/questions.md
          - docs/manuscript.md
      - section: Guides
        contents:
          - docs/planning.md
          - docs/collecting.md
          - docs/tasks.md
          - docs/games.md
          - docs/conversations.md
          - docs/replay.md
          - docs/trails.md
          - docs/positions.md
          - docs/reports.md
      - section: Reference
        contents:
          - docs/reference/commands.md
          - docs/reference/settings.md
          - docs/reference/study-file.md
          - docs/reference/checks.md
          - docs/reference/tables.md
          - docs/reference/api.md
      - docs/statistics.md
      - docs/figures.md
      - docs/development.md
      - CHANGELOG.md

# As GitHub reads the pages.
from: markdown+gfm_auto_identifiers-smart-citations-superscript-subscript-tex_math_dollars-implicit_figures

format:
  html:
    css: docs/site.css
    toc: true
    code-overflow: scroll
    grid: { body-width: 920px }
