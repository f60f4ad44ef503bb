workspace(name = "mpixx")

load("//third_party:conda.bzl", "conda_packages")
load("//third_party:eigen.bzl", "system_eigen")
load("//third_party:stand_ins.bzl", "stand_ins")

conda_packages(name = "conda")

stand_ins()

system_eigen(name = "eigen")
