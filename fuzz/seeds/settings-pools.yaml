queues:
- name: root
  schedulablePropertiesList: &sets
  - {scheduleName: night, weight: 2, maxResources: {memory: 4096, vcores: 2}}
  queues: [{name: a, schedulablePropertiesList: *sets}]
queuePlacementRules: [{name: default}]
