# `quarto render` makes report.html, report.pdf and report.docx.
project:
  type: default
  render: [report.qmd]

engine: markdown
# Quotes and dashes stay as they are in the data.
from: markdown-smart
lang: en
number-sections: true
bibliography: $bibliography
citeproc: true
link-citations: true
callout-appearance: simple
callout-icon: false
filters:
  - {at: pre-ast, path: style/tables.lua}
  - {at: post-finalize, path: style/text.lua}

format:
  html:
    theme: $theme
    respect-user-color-scheme: true
    toc: true
    toc-depth: 1
    toc-location: left
    grid: {body-width: 1050px, margin-width: 0px, sidebar-width: 230px}
    appendix-style: none
    format-links: false
    anchor-sections: false
    code-copy: false
    crossrefs-hover: false
    default-image-extension: svg
    # One file that asks nothing of any network.
    embed-resources: true
    html-math-method: mathml
    include-in-header:
      text: |
        <meta http-equiv="Content-Security-Policy" content="default-src 'unsafe-inline' 'unsafe-eval' data: blob:">
        <link rel="icon" href="data:,">
    include-after-body:
      text: |
        <script src="style/data.js"></script>
        <script src="style/vega.js"></script>
        <script src="style/page.js"></script>
  typst:
    papersize: a4
    margin: {x: 0.88in, y: 0.95in}
    template-partials: [style/typst-show.typ]
    wrap: none
    default-image-extension: pdf
  docx:
    filters:
      - {at: post-finalize, path: style/word.lua}
    reference-doc: style/reference.docx
    default-image-extension: png
