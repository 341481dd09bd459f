---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.bayplan.dev
spec:
  group: scheduling.bayplan.dev
  scope: Cluster
  names:
    kind: Queue
    plural: queues
    singular: queue
    shortNames:
    - bpq
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Parent
      type: string
      jsonPath: .spec.parent
    - name: Weight
      type: integer
      jsonPath: .status.weight
    - name: Guaranteed
      type: string
      jsonPath: .status.summary.guaranteed
    - name: Used
      type: string
      jsonPath: .status.summary.used
    - name: Borrowed
      type: string
      jsonPath: .status.summary.borrowed
    - name: Share
      type: string
      jsonPath: .status.share
    - name: Waiting
      type: integer
      jsonPath: .status.waitingPods
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A share of the cluster. Namespaces, pod groups and pods join
          by the label bayplan.dev/queue.
        properties:
          spec:
            description: What the queue and those below it may use.
            properties:
              parent:
                description: The queue above this one. Absent at the top.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                type: string
              weight:
                description: Its part of the room beyond guarantees, relative to its
                  siblings. 1 if absent.
                maximum: 1000000
                minimum: 1
                type: integer
              guaranteed:
                additionalProperties:
                  maxLength: 64
                  minimum: 0
                  pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: Requests that it lends while idle, and can take back.
                maxProperties: 64
                type: object
              limit:
                additionalProperties:
                  maxLength: 64
                  minimum: 0
                  pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: A hard cap on requests. A zero forbids the resource.
                maxProperties: 64
                type: object
              namespaces:
                description: Who may submit. Absent inherits, and at the top means
                  all. Empty means none.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
              maxHeadStart:
                description: The most that bayplan.dev/head-start counts for, such
                  as 1h30m. Zero if absent.
                maxLength: 64
                pattern: "^(0|(([0-9]+(?:\\.[0-9]*)?|\\.[0-9]+)(ns|us|\xB5s|ms|s|m|h))+)$"
                type: string
            type: object
          status:
            description: Amounts include the queues below.
            properties:
              weight:
                description: The weight in force.
                type: integer
              guaranteed:
                additionalProperties:
                  type: string
                description: Its guarantee or, where it states none, its children's
                  sum.
                maxProperties: 64
                type: object
              limit:
                additionalProperties:
                  type: string
                description: The limit in force.
                maxProperties: 64
                type: object
              used:
                additionalProperties:
                  type: string
                description: Requests of pods that are bound or being bound, and held
                  room.
                maxProperties: 64
                type: object
              borrowed:
                additionalProperties:
                  type: string
                description: What it uses beyond its guarantee.
                maxProperties: 64
                type: object
              share:
                description: The greatest part of any resource of the cluster that
                  it borrows.
                type: string
              waitingPods:
                description: Pods that wait for a node.
                type: integer
              waiting:
                additionalProperties:
                  type: string
                description: What those pods request.
                maxProperties: 64
                type: object
              summary:
                description: Amounts on one line each, for kubectl's columns.
                properties:
                  guaranteed:
                    type: string
                  used:
                    type: string
                  borrowed:
                    type: string
                type: object
              conditions:
                description: Ready is false while it is invalid.
                items:
                  properties:
                    type:
                      type: string
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  type: object
                maxItems: 8
                type: array
            type: object
        type: object
