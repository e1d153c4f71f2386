<allocations>
<queue name="a" type="parent"><weight>1e1</weight><minResources>1024 mb 1 vcores</minResources><maxChildResources>50% cpu, 9.5% memory</maxChildResources></queue>
<queue name="b"><maxResources>memory-mb=4096, vcores=2</maxResources><maxAMShare>0.5</maxAMShare><minSharePreemptionTimeout>9</minSharePreemptionTimeout></queue>
<queuePlacementPolicy><rule name="nestedUserQueue" create="false"><rule name="primaryGroup"/></rule><rule name="specified"/><rule name="reject"/></queuePlacementPolicy>
</allocations>
