profcore_plugin(import-bpftrace LINK importing)
