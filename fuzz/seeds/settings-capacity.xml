<!DOCTYPE configuration [<!ENTITY p "yarn.scheduler.capacity">]>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
<property><name>&p;.root.queues</name><value>${q},b</value><final>true</final></property>
<property name="q" value="${env.Q:-a}"/>
<property name="&p;.root.a.capacity" value="[memory=4Gi,vcores=2]"/>
<property name="&p;.root.a.auto-queue-creation-v2.enabled" value="true"/>
<property name="&p;.root.b.maximum-allocation" value="memory=4G,vcores=2"/>
</configuration>
