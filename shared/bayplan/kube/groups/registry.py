"""The dialects. A pod that names groups of several belongs to the first."""

from bayplan.kube.groups import framework, godel, mcad, tencent, volcano, x_k8s

DIALECTS = {each.DIALECT.name: each.DIALECT for each in (x_k8s, volcano, godel, tencent, framework, mcad)}
