---
argument_specs:
  main:
    short_description: Run a hub and member clusters as local processes
    version_added: 0.1.0
    author: The flotilla.kube contributors (!UNKNOWN)
    description:
      - Starts real Kubernetes control planes with simulated nodes on the control node, without containers or root.
      - Sets the fact C(sandbox_fleet) to the C(path), C(kubectl) and C(clusters) that M(flotilla.kube.sandbox) returns.
    options:
      sandbox_path:
        description:
          - The absolute path of the sandbox's folder.
          - By default it is C(flotilla-kube/sandbox) under E(XDG_STATE_HOME), or else under C(~/.local/state).
        type: path
      sandbox_state:
        description: V(absent) stops every process of the sandbox and removes its folder.
        type: str
        default: present
        choices: [present, absent]
      sandbox_clusters:
        description: The clusters to make or change, as in O(flotilla.kube.sandbox#module:clusters).
        type: list
        elements: dict
        default:
          - name: hub
            role: hub
          - name: member1
          - name: member2
          - name: member3
      sandbox_kubernetes_version:
        description: The version to download. Unless it is set, a new cluster gets V(1.34) and others keep theirs.
        type: str
      sandbox_binaries:
        description: A folder of programs to use in place of a download, as in O(flotilla.kube.sandbox#module:binaries).
        type: path
