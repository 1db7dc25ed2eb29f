# HBase has no official image. This is its release tarball in standalone mode, with the Thrift server.
FROM eclipse-temurin:17.0.13_11-jre-jammy

ARG VERSION=2.6.1
ARG RELEASE=https://archive.apache.org/dist/hbase/${VERSION}/hbase-${VERSION}-bin.tar.gz
ADD ${RELEASE} /tmp/hbase.tar.gz
ADD ${RELEASE}.sha512 /tmp/published.sha512
RUN tr -d ' \n' < /tmp/published.sha512 | grep -qi "$(sha512sum /tmp/hbase.tar.gz | cut -d ' ' -f 1)" \
    && mkdir /opt/hbase \
    && tar -xzf /tmp/hbase.tar.gz -C /opt/hbase --strip-components 1 \
    && rm /tmp/hbase.tar.gz
COPY hbase-site.xml /opt/hbase/conf/

ENV PATH=/opt/hbase/bin:$PATH
CMD ["bash", "-c", "trap 'kill $(jobs -p); wait' TERM; hbase master start & hbase thrift start & wait -n"]
