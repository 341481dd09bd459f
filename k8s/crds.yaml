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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.scheduling.bayplan.dev
spec:
  group: scheduling.bayplan.dev
  scope: Namespaced
  names:
    kind: Reservation
    plural: reservations
    singular: reservation
    shortNames:
    - bpr
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Held
      type: integer
      jsonPath: .status.held
    - name: Used
      type: integer
      jsonPath: .status.used
    - name: Expires
      type: string
      jsonPath: .status.expiresAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Room that is booked ahead for pods of this namespace.
        properties:
          spec:
            properties:
              requests:
                additionalProperties:
                  maxLength: 64
                  minimum: 0
                  pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: The size of one slot.
                maxProperties: 64
                type: object
              count:
                description: How many slots. 1 if absent.
                maximum: 20000
                minimum: 1
                type: integer
              nodeSelector:
                additionalProperties:
                  maxLength: 506
                  type: string
                maxProperties: 64
                type: object
              nodeName:
                description: The node for the slots. Absent leaves that to the planner.
                maxLength: 506
                type: string
              tolerations:
                items:
                  properties:
                    key:
                      maxLength: 506
                      type: string
                    operator:
                      enum:
                      - Equal
                      - Exists
                      type: string
                    value:
                      maxLength: 506
                      type: string
                    effect:
                      enum:
                      - ''
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    tolerationSeconds:
                      type: integer
                  type: object
                maxItems: 64
                type: array
              podSelector:
                description: The pods of this namespace that may use the slots. Empty
                  selects all.
                properties:
                  matchLabels:
                    additionalProperties:
                      maxLength: 506
                      type: string
                    maxProperties: 64
                    type: object
                  matchExpressions:
                    items:
                      properties:
                        key:
                          maxLength: 506
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            maxLength: 506
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                type: object
              ttlSeconds:
                description: From its creation. 3600 if absent.
                maximum: 31536000
                minimum: 1
                type: integer
              replaces:
                description: The one slot is for this pod's successor. It has the
                  pod's needs, and opens once the pod is deleted.
                properties:
                  name:
                    maxLength: 506
                    type: string
                  uid:
                    maxLength: 506
                    type: string
                required:
                - name
                - uid
                type: object
            required:
            - requests
            - podSelector
            type: object
          status:
            properties:
              phase:
                enum:
                - Pending
                - Reserved
                - Used
                - Expired
                - Invalid
                type: string
              message:
                type: string
              nodes:
                additionalProperties:
                  type: integer
                description: The slots that are held on each node.
                type: object
              held:
                description: Their sum.
                type: integer
              used:
                description: The slots that pods have taken.
                type: integer
              claimant:
                description: The last pod to use a slot.
                properties:
                  pod:
                    type: string
                  node:
                    type: string
                type: object
              priority:
                description: A pod that could evict one of this priority may take
                  the slots.
                type: integer
              expiresAt:
                format: date-time
                type: string
              conditions:
                description: Ready is true while all slots are held.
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
        required:
        - spec
        type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: movements.scheduling.bayplan.dev
spec:
  group: scheduling.bayplan.dev
  scope: Cluster
  names:
    kind: Movement
    plural: movements
    singular: movement
    shortNames:
    - bpm
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Moved
      type: string
      jsonPath: .status.moved
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Pods to evict, each with the node that is held for its replacement.
        properties:
          spec:
            properties:
              moves:
                description: Read once. Later edits are ignored.
                items:
                  properties:
                    namespace:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    pod:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    toNode:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    uid:
                      description: Refuses the move if the pod has another UID.
                      maxLength: 64
                      type: string
                  required:
                  - namespace
                  - pod
                  - toNode
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
            required:
            - moves
            type: object
          status:
            properties:
              phase:
                enum:
                - Running
                - Succeeded
                - Failed
                type: string
              moved:
                description: How many pods reached their targets, of how many.
                type: string
              moves:
                items:
                  properties:
                    namespace:
                      type: string
                    pod:
                      type: string
                    toNode:
                      type: string
                    uid:
                      description: Of the pod as it was first seen.
                      type: string
                    fromNode:
                      type: string
                    phase:
                      enum:
                      - Holding
                      - Evicting
                      - Moved
                      - Elsewhere
                      - Refused
                      - Failed
                      type: string
                    message:
                      type: string
                    since:
                      description: The Unix time at which the move began.
                      type: integer
                    replacement:
                      type: string
                    node:
                      description: Where the replacement went.
                      type: string
                  type: object
                maxItems: 1000
                type: array
              conditions:
                description: Complete is true once every move has ended.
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
        required:
        - spec
        type: object
