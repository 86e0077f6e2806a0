---
# For ansible-builder 3. First build the collection into this folder, as docs/awx.md shows.
version: 3
images:
  base_image:
    # Its Python, ansible-core and ansible-runner are kept. docs/awx.md says what another image needs.
    name: ghcr.io/ansible-community/community-ee-minimal:2.18.8-1
dependencies:
  galaxy:
    collections:
      - name: collection/flotilla-kube-0.1.0.tar.gz
        type: file
  exclude:
    # Only the sandbox needs it.
    python: [py-rattler]
additional_build_files:
  - src: flotilla-kube-0.1.0.tar.gz
    dest: collection
  # For the options `helm` and `kustomize`, with the COPY below.
  # - {src: helm, dest: programs}
  # - {src: kustomize, dest: programs}
additional_build_steps:
  append_final:
    # - COPY _build/programs/ /usr/local/bin/
    # Each job gets a new container, and would compile the collection again.
    - RUN python3 -m compileall -q /usr/share/ansible/collections/ansible_collections/flotilla/kube/plugins
    # Fails where `python3`, which the reconciler's Deployment runs, is too old or is not the one that got the libraries.
    - RUN PYTHONPATH=/usr/share/ansible/collections python3 -B -c 'import aiohttp, ansible_collections.flotilla.kube.service'
