"""The lessons that people accept, and the playbook that hands them on."""
