"""A real control plane on this machine, without Docker.

programs    finds etcd, kube-apiserver and the rest; `download` fetches those that are missing
process     one background process, which another command can find and stop later
local       `LocalCluster`: the three processes, their credentials and a kubeconfig
"""
