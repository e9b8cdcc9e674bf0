site_name: skerry
site_dir: build/site
strict: true
use_directory_urls: false  # so that the site also opens from the disk
hooks: [tools/site_pages.py]
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, src]

validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # It would come from another host.
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            extensions: [tools/site_docstrings.py]
            filters: ["!^_", "!^test_"]
            heading_level: 2
            inherited_members: [plot, report]
            members_order: source
            show_labels: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_signature_annotations: true
            show_source: false
