# For @modelcontextprotocol/server-filesystem. Give your own folder with `--param workspace=…`.
params:
  workspace: {type: path, default: /workspace}

unlisted_tools: deny

groups:
  reads: [read_file, read_text_file]
  one_path:
    - "@reads"
    - read_media_file
    - write_file
    - edit_file
    - create_directory
    - list_directory
    - list_directory_with_sizes
    - directory_tree
    - search_files
    - get_file_info

tools:
  "@one_path":
    arguments:
      path: &in_workspace
        type: string
        required: true
        under: "${workspace}"
        relative_to: "${workspace}"
        except: ["**/.env", "**/.env.*", "**/.git/**"]
        follow_links: true

  "@reads":
    arguments:
      head: {type: number}
      tail: {type: number}

  read_multiple_files:
    arguments:
      paths: {type: array, required: true, items: {<<: *in_workspace, required: false}}

  move_file:
    arguments:
      source: *in_workspace
      destination: *in_workspace

  edit_file:
    requires_before:
      - id: read_before_edit
        tool: [read_text_file, read_file]
        same: [path]
        # A write voids the read of its own path. A move names no `path`, so it voids every read.
        reset_by: [write_file, move_file]
        message: Read {{ args.path }} before you edit it

  list_allowed_directories: {}
