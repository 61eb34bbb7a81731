//! Brings every schema that `protoc` takes into the one form that the library takes whole: proto2,
//! with distinct JSON names and no extensions. What is on the wire stays the same.
//!
//! Three facts have no place in proto2, and ride in options that mean nothing here.

use std::collections::{HashMap, HashSet};

use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::field_options::{CType, JsType};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FieldOptions, FileDescriptorProto,
    UninterpretedOption,
};
use prost_reflect::{DescriptorPool, FieldDescriptor};

/// Whether a field of bytes is declared as a string. Outside proto3, that need not be UTF-8.
pub fn is_text(field: &FieldDescriptor) -> bool {
    options(field).is_some_and(|it| it.ctype() == CType::Cord)
}

/// Whether the game's own library leaves the field out when it is zero.
pub fn omits_zero(field: &FieldDescriptor) -> bool {
    let is_implicit = options(field).is_some_and(|it| it.jstype() == JsType::JsNumber);
    !field.supports_presence() || (is_implicit && field.kind().as_message().is_none())
}

fn options(field: &FieldDescriptor) -> Option<&FieldOptions> {
    field.field_descriptor_proto().options.as_ref()
}

#[derive(Clone, Copy)]
struct Features {
    is_implicit: bool,
    is_required: bool,
    is_packed: bool,
    is_delimited: bool,
    is_utf8: bool,
}

impl Features {
    fn with(mut self, options: &[UninterpretedOption]) -> Self {
        for option in options {
            let name = option.name.first().map_or("", |it| &it.name_part);
            let value = format!("{} {}", option.identifier_value(), option.aggregate_value());
            for word in value.split(|c: char| !(c.is_alphanumeric() || c == '_')) {
                match (name, word) {
                    ("packed", "true") | ("features", "PACKED") => self.is_packed = true,
                    ("packed", "false") | ("features", "EXPANDED") => self.is_packed = false,
                    ("features", "IMPLICIT" | "EXPLICIT") => self.is_implicit = word == "IMPLICIT",
                    ("features", "DELIMITED" | "LENGTH_PREFIXED") => {
                        self.is_delimited = word == "DELIMITED"
                    }
                    ("features", "LEGACY_REQUIRED") => self.is_required = true,
                    _ => {}
                }
            }
        }
        self
    }
}

/// Options of a schema's own are dropped with the rest, since none changes the wire.
pub fn lower(file: &mut FileDescriptorProto, has_edition: bool) {
    let is_proto3 = file.syntax.take().is_some_and(|syntax| syntax == "proto3");
    let usual = Features {
        is_implicit: is_proto3,
        is_required: false,
        is_packed: is_proto3 || has_edition,
        is_delimited: false,
        is_utf8: is_proto3,
    };
    let features = usual.with(&file.options.take().unwrap_or_default().uninterpreted_option);
    file.service.clear();
    file.enum_type.iter_mut().for_each(lower_enum);
    file.extension
        .iter_mut()
        .for_each(|it| lower_field(it, features));
    file.message_type
        .iter_mut()
        .for_each(|it| lower_message(it, features));
}

fn lower_enum(choices: &mut EnumDescriptorProto) {
    choices
        .options
        .get_or_insert_default()
        .uninterpreted_option
        .clear();
    choices.options.get_or_insert_default().allow_alias = Some(true);
    choices.value.iter_mut().for_each(|it| it.options = None);
}

fn lower_message(message: &mut DescriptorProto, mut features: Features) {
    let options = message.options.get_or_insert_default();
    options.uninterpreted_option.clear();
    features.is_delimited &= !options.map_entry();
    let first_value = usize::from(options.map_entry());
    // A map's key has to stay a string.
    for field in message
        .field
        .iter_mut()
        .skip(first_value)
        .chain(&mut message.extension)
    {
        lower_field(field, features);
    }
    let folded = |field: &FieldDescriptorProto| {
        field
            .json_name
            .as_deref()
            .unwrap_or(field.name())
            .replace('_', "")
            .to_lowercase()
    };
    let mut counts = HashMap::<String, u32>::new();
    (message.field.iter()).for_each(|it| *counts.entry(folded(it)).or_default() += 1);
    for field in message
        .field
        .iter_mut()
        .filter(|it| counts[&folded(it)] > 1)
    {
        field.json_name = field.name.clone();
    }
    message
        .oneof_decl
        .iter_mut()
        .for_each(|it| it.options = None);
    message
        .extension_range
        .iter_mut()
        .for_each(|it| it.options = None);
    message.enum_type.iter_mut().for_each(lower_enum);
    message
        .nested_type
        .iter_mut()
        .for_each(|it| lower_message(it, features));
}

fn lower_field(field: &mut FieldDescriptorProto, features: Features) {
    let written = field
        .options
        .take()
        .unwrap_or_default()
        .uninterpreted_option;
    let features = features.with(&written);
    let is_default = |it: &UninterpretedOption| {
        it.name
            .first()
            .is_some_and(|name| name.name_part == "default")
    };
    let mut options = FieldOptions {
        packed: Some(features.is_packed),
        uninterpreted_option: written.into_iter().filter(is_default).collect(),
        ..FieldOptions::default()
    };
    if field.r#type == Some(Type::String.into()) && !features.is_utf8 {
        field.set_type(Type::Bytes);
        options.set_ctype(CType::Cord);
    }
    if features.is_implicit && field.oneof_index.is_none() && field.extendee.is_none() {
        options.set_jstype(JsType::JsNumber);
    }
    if features.is_required {
        field.set_label(Label::Required);
    }
    // Whether its type is a message is known only once the files are linked.
    options.lazy = Some(features.is_delimited);
    field.options = Some(options);
}

fn each_message(
    scope: &str,
    messages: &mut [DescriptorProto],
    visit: &mut impl FnMut(&str, &mut DescriptorProto),
) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        visit(&name, message);
        each_message(&name, &mut message.nested_type, visit);
    }
}

/// Makes each extension a field of the message that it extends. It keeps its name, unless that is
/// there twice: then it is `SCOPE_NAME`.
pub fn finish(linked: &DescriptorPool) -> Result<DescriptorPool, String> {
    let mut files = Vec::from_iter(linked.file_descriptor_protos().cloned());
    let names = Vec::from_iter(files.iter().map(|it| it.name().to_owned()));
    for file in files
        .iter_mut()
        .filter(|it| it.package() != "google.protobuf")
    {
        file.extension.clear();
        let (scope, mut is_extended) = (
            file.package
                .as_ref()
                .map_or(String::new(), |it| format!(".{it}")),
            false,
        );
        each_message(&scope, &mut file.message_type, &mut |name, message| {
            let Some(known) = linked.get_message_by_name(&name[1..]) else {
                return;
            };
            let all = known
                .fields()
                .map(|it| it.name().to_owned())
                .chain(known.extensions().map(|it| it.name().to_owned()));
            let mut seen = HashSet::new();
            let repeated =
                HashSet::<String>::from_iter(all.filter(|name| !seen.insert(name.clone())));
            for extension in known.extensions() {
                let mut field = extension.field_descriptor_proto().clone();
                if repeated.contains(field.name()) {
                    let scope = extension
                        .full_name()
                        .rsplit('.')
                        .nth(1)
                        .unwrap_or("extension");
                    field.name = Some(format!("{scope}_{}", field.name()));
                }
                (field.extendee, field.json_name, is_extended) =
                    (None, Some(format!("[{}]", extension.full_name())), true);
                message.field.push(field);
            }
            (message.extension, message.extension_range) = (Vec::new(), Vec::new());
            for field in &mut message.field {
                let is_plain_message =
                    |it: FieldDescriptor| !it.is_map() && it.kind().as_message().is_some();
                if field.options.as_ref().is_some_and(|it| it.lazy())
                    && known
                        .get_field(field.number() as u32)
                        .is_some_and(is_plain_message)
                {
                    field.set_type(Type::Group);
                }
            }
        });
        if is_extended {
            // An extension's type may be from any file, also one that imports this one.
            let others = names
                .iter()
                .filter(|it| *it != file.name() && !file.dependency.contains(it));
            file.dependency.extend(Vec::from_iter(others.cloned()));
        }
    }
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_protos(files)
        .map_err(|error| error.to_string())?;
    Ok(pool)
}
