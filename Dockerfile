# Run hack/image, which prepares the context: the binary, and the C libraries that it was linked against.
# There is no base image, so no shell, and nothing to pull.
FROM scratch
LABEL org.opencontainers.image.title=marline org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE /
COPY rootfs/ /
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8080 9443 18000
ENTRYPOINT ["marline"]
CMD ["run"]
