site_name: mtvocab
strict: true
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from elsewhere
use_directory_urls: false # so that the site opens from a folder
exclude_docs: "*.py*"
watch: [README.md, src]

nav:
  - index.md
  - Manual:
      - training.md
      - reading.md
      - choosing.md
      - translation.md
      - languages.md
      - editing.md
      - pretrained.md
      - toolkits.md
      - eole.md
      - serving.md
      - verifying.md
      - spark.md
      - from-sentencepiece.md
      - saved-files.md
      - performance.md
      - development.md
  - Reference:
      - reference/python.md
      - reference/commands.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/reference/pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/reference/examples.py]
            docstring_style: null
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
  - toc:
      permalink: true
      # As on GitHub, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }
