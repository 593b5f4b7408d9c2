site_name: liptrace
# Pages are plain files, so that the built site opens without a server.
use_directory_urls: false

theme:
  name: material
  font: false # Web fonts would be fetched from another site.
  features: [navigation.sections, navigation.footer, content.code.copy]

nav:
  - Overview: index.md
  - Installing: install.md
  - Walkthroughs:
      - Getting started: walkthroughs/index.md
      - Editor: walkthroughs/editor.md
      - Quality control: walkthroughs/quality-control.md
      - Data-set builder: walkthroughs/data-set-builder.md
      - Generator researcher: walkthroughs/generator-researcher.md
      - Phonetician: walkthroughs/phonetician.md
      - Animator: walkthroughs/animator.md
  - Commands:
      - Guide: guide.md
      - Sync and speakers: sync.md
      - Deliveries: delivery.md
      - Live sources: live.md
      - Corpus: corpus.md
      - Transcripts: transcripts.md
      - Score: score.md
      - Phonetics: phonetics.md
      - Study: study.md
      - Shape model: shape-model.md
      - Cues: cues.md
  - Python:
      - Using liptrace from Python: api.md
      - API reference: reference.md
  - Background:
      - Media: media.md
      - Faces: faces.md
      - Methods: methods.md
      - Sync networks: sync-networks.md
      - Models and licences: models.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Glossary: glossary.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            members_order: source
            extensions: [dataclasses, .ci/parameters.py]
            # These methods are for the package's own use.
            filters: ["!^_", "!^(of|place|from_archive|push_decoded)$"]
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true
            separate_signature: true
