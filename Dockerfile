# An older glibc than the image's, so that the same binary also runs on older hosts.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin nameguard \
    && strip target/release/nameguard \
    && mkdir /empty

# glibc and the CA roots, with no shell.
FROM gcr.io/distroless/cc-debian13
COPY --from=build /src/target/release/nameguard /usr/local/bin/nameguard
# A volume mounted here for --data-dir takes this owner.
COPY --from=build --chown=65532:65532 /empty /var/lib/nameguard
USER 65532:65532
ENV NAMEGUARD_LISTEN=0.0.0.0:8700 NAMEGUARD_ADMIN_LISTEN=0.0.0.0:8701
EXPOSE 8700 8701
# Traefik routes to a container only while it is healthy: 2 s after its start, until 4 s after SIGTERM.
HEALTHCHECK --interval=2s --timeout=5s --retries=2 CMD ["nameguard", "healthcheck"]
ENTRYPOINT ["nameguard"]
CMD ["serve"]
