# A made-up dump of a managed cluster. No student may ever read the word hunter2.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: ip-10-0-1-7, labels: {kubernetes.io/hostname: ip-10-0-1-7}}
    spec: {}
    status: &node
      capacity: {cpu: "8", memory: 32Gi, pods: "58"}
      allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: ip-10-0-2-9, labels: {kubernetes.io/hostname: ip-10-0-2-9}}
    spec: {}
    status: *node
  - apiVersion: v1
    kind: Secret
    metadata: {name: database, namespace: shop}
    stringData: {password: hunter2}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web, namespace: shop}
    spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-6d4cf56db6-k2x8p
      namespace: shop
      labels: &labels {app: web, pod-template-hash: 6d4cf56db6}
      ownerReferences: &owners
        - apiVersion: apps/v1
          kind: ReplicaSet
          name: web-6d4cf56db6
          uid: 0b1e7c52-5d0f-4a53-9a51-3f2f6f1c8d11
          controller: true
    spec:
      nodeName: ip-10-0-1-7
      containers: &containers
        - name: web
          image: shop/web:4
          env: [{name: PASSWORD, value: hunter2}]
          resources: {requests: {cpu: 500m}}
    status: &running
      phase: Running
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-6d4cf56db6-q7m4z
      namespace: shop
      labels: *labels
      ownerReferences: *owners
    spec: {nodeName: ip-10-0-2-9, containers: *containers}
    status: *running
